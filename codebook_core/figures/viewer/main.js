import { Chart } from "./chart.js";
import { byId, onChoice } from "./elements.js";
import { Heads } from "./heads.js";
import { Timeline } from "./timeline.js";
import { unpack } from "./unpack.js";

const data = await unpack(JSON.parse(byId("data").textContent));
Object.assign(document.body.dataset, { kind: data.kind, inputs: data.takes.length });
const heads = new Heads(data);
onChoice("layout", "o", () => heads.arrange());
byId("save").addEventListener("click", () => heads.save());
await new (data.kind === "tracks" ? Timeline : Chart)(data, heads).start();
byId("notice").textContent = "";
