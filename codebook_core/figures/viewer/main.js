import { Chart } from "./chart.js";
import { listen, onChoice, onPanel, onPress } from "./controls.js";
import { byId } from "./elements.js";
import { Heads } from "./heads.js";
import { Timeline } from "./timeline.js";
import { unpack } from "./unpack.js";

const data = await unpack(JSON.parse(byId("data").textContent));
const isTracks = data.kind === "tracks";
Object.assign(document.body.dataset, { kind: data.kind, inputs: data.inputs.length });
// Side by side on a phone, both heads would be small.
if (matchMedia("(max-width: 600px)").matches) byId("layout").value = "overlaid";
const heads = new Heads(data);
await new (isTracks ? Timeline : Chart)(data, heads).start();
if (data.inputs.length > 1) onChoice("layout", "o", () => heads.arrange(), "Overlay the heads");
onPress("save", "d", () => heads.save(), "Download the head as SVG");
onPanel("help", "?", "This list");
listen(byId(isTracks ? "graphs" : "vowels"));
byId("notice").textContent = "";
