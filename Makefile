# Every target makes its own virtual environment first. docs/development.md lists them.

PYTHON ?= python3
VENV ?= .venv
OUT ?= out
BIN := $(VENV)/bin
VT := $(BIN)/vtcodebook
PY := $(BIN)/python
PIP := $(PY) -m pip install --quiet --disable-pip-version-check --prefer-binary
BIOME := PATH="$(abspath $(BIN)):$$PATH" npx --yes @biomejs/biome@2.6.12
IN_PARALLEL := -n auto --maxprocesses 4 --dist worksteal
INSTALLED := $(VENV)/.installed
EXTRAS := $(VENV)/.extras
CODE := $(wildcard $(addprefix codebook_core/,*.py */*.py */*/*.py */*.json */*.h5 figures/viewer/*.*))
CODEBOOK_CODE := $(filter codebook_core/tract/% codebook_core/codebook/%,$(CODE))

.PHONY: demo test test-install table1 compare-codebooks error-against-size sigmoid walk k-agreement speech accuracy bench bench-peers \
	words controls contrasts text mistakes codebook ear match intelligibility sensors pictures compiled stub clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := demo

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(EXTRAS): $(INSTALLED)
	$(PIP) --editable '.[dev]'
	touch $@

# As pip does for an installed package. Every start of a command is slower without it.
compiled: | $(INSTALLED)
	$(PY) -m compileall -q cli codebook_core

test: $(EXTRAS) compiled
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIOME) ci
	$(BIN)/mypy
	$(BIN)/pytest $(IN_PARALLEL)

# As a user gets it: not editable, and with the newest libraries. The sources are removed before the
# tests run, so that only what was installed can be found. A deprecated call of ours is an error.
FRESH := $(OUT)/install
MODULES := $(subst /,.,$(basename $(filter %.py,$(CODE)) $(addprefix codebook_,$(wildcard cli/*.py))))
STRICT := ignore $(foreach kind,Deprecation Future,$(addprefix error::$(kind)Warning:,$(MODULES)))
# The one test that is left out compiles more kernels, which takes most of a minute.
INSTALL_TESTS := tests/files -k 'not reach_workers' tests/library/test_process.py tests/library/test_workers.py \
	tests/library/test_export_features.py tests/library/test_shared_files.py \
	tests/sensors/test_reading.py tests/figures/test_plotting.py \
	'tests/commands/test_docs.py::test_the_commands_run_and_write_what_they_name[README.md]'

test-install:
	rm -rf $(FRESH) && mkdir -p $(FRESH)
	cp -R cli codebook_core docs tests pyproject.toml README.md $(FRESH)
	$(PYTHON) -m venv $(FRESH)/venv
	cd $(FRESH) && venv/bin/pip install --quiet --prefer-binary --no-compile '.[parquet]' openpyxl psutil pytest-xdist
	rm -r $(FRESH)/cli $(FRESH)/codebook_core
	@cd $(FRESH) && PYTHONWARNINGS=$$(echo $(STRICT) | tr ' ' ,) \
		venv/bin/pytest $(IN_PARALLEL) $(INSTALL_TESTS)

# The types and the reference page of the public functions. A test fails if either is out of date.
stub: $(EXTRAS)
	$(PY) -m tests.stub
	$(PY) -m tests.api_reference

clean:
	rm -rf $(OUT)

# ---- The demo: every stage, on WAV=FILE or else on a synthetic sentence.

DEMO := $(OUT)/demo
RECORDING := $(or $(WAV),$(DEMO)/example.wav)
LABELS := $(if $(WAV),,--textgrid $(DEMO)/example.TextGrid --tier label)
# Make reads WAV as it reads any name, so the shell gets it from the environment, in quotes.
export RECORDING

demo: $(addprefix $(DEMO)/,movement.csv movement.png movement.gif movement.html tuning.png again.wav)
	$(VT) evaluate $(DEMO)/codebook.h5
	$(VT) evaluate $(DEMO)/movement.h5
	@echo "The results are in $(DEMO)."
	$(if $(WAV),,@echo "The model's own tract spoke this sentence, which is the best case. For a real one: make demo WAV=speech.wav")

$(DEMO)/example.wav: $(CODE) | $(INSTALLED)
	$(VT) synth --text "My sister makes a nice tea." --audio $@ -o $(DEMO)/example.h5
	$(VT) export $(DEMO)/example.h5 -o $(DEMO)/example.TextGrid

# Changes only when another recording is named, or its content changes.
$(DEMO)/recording.id: $(if $(WAV),,$(DEMO)/example.wav) FORCE
	@mkdir -p $(@D)
	@id=$$(cksum "$$RECORDING") && { echo "$$id" | cmp -s - $@ || echo "$$id" > $@; }

$(DEMO)/codebook.h5: $(CODEBOOK_CODE) | $(INSTALLED)
	$(VT) build -o $@

# The demo alone goes on without the ear, if its model cannot be had. It tries again each time.
$(DEMO)/ear.id: $(DEMO)/example.wav FORCE
	@grep -qs default $@ || { $(VT) track $< > /dev/null && echo default > $@; } || { \
		echo "The demo goes on without the ear, so no consonant will close."; \
		grep -qs none $@ || echo none > $@; }

$(DEMO)/track.h5: $(DEMO)/recording.id $(DEMO)/ear.id $(CODE) | $(INSTALLED)
	$(VT) track "$$RECORDING" $(LABELS) --ear $$(cat $(DEMO)/ear.id) -o $@

$(DEMO)/tuning.h5: $(DEMO)/track.h5 $(DEMO)/codebook.h5
	$(VT) tune-k $< --codebook $(DEMO)/codebook.h5 -o $@

$(DEMO)/movement.h5: $(DEMO)/track.h5 $(DEMO)/codebook.h5
	$(VT) invert $< --codebook $(DEMO)/codebook.h5 -o $@

$(DEMO)/again.wav: $(DEMO)/movement.h5
	$(VT) synth $< --audio $@ -o $(DEMO)/again.h5

$(DEMO)/%.csv: $(DEMO)/%.h5
	$(VT) export $< -o $@

$(DEMO)/%.png: $(DEMO)/%.h5
	$(VT) plot $< -o $@

$(DEMO)/%.html: $(DEMO)/%.h5
	$(VT) plot $< -o $@

$(DEMO)/%.gif: $(DEMO)/%.h5
	$(VT) plot $< --end 30 -o $@

# ---- Codebooks: one for each file in configs/table1, configs/beyond and configs/compare.

TABLE1 := $(patsubst configs/%.toml,$(OUT)/codebooks/%.json,$(wildcard configs/table1/*.toml))
BEYOND := $(patsubst configs/%.toml,$(OUT)/codebooks/%.json,$(wildcard configs/beyond/*.toml))

$(OUT)/codebooks/%.h5: configs/%.toml $(CODEBOOK_CODE) | $(INSTALLED)
	$(VT) build -c $< -q -o $@

$(OUT)/codebooks/%.json: $(OUT)/codebooks/%.h5
	$(VT) evaluate $< --json > $@.part && mv $@.part $@

table1: $(TABLE1) $(BEYOND)
	@$(PY) -m benchmarks.table1 $^

# Inverts WAV=FILE or FOLDER with each of CODEBOOKS="a.h5 b.h5", or else with ours.
CODEBOOKS ?= $(patsubst configs/%.toml,$(OUT)/codebooks/%.h5,$(wildcard configs/compare/*.toml)) \
	codebook_core/codebook/default.h5

compare-codebooks: $(CODEBOOKS) $(if $(WAV),,$(DEMO)/example.wav) | $(INSTALLED)
	@$(PY) -m benchmarks.compare_codebooks "$$RECORDING" $(CODEBOOKS)

error-against-size: $(OUT)/error_against_size.png

$(OUT)/error_against_size.png: configs/error_against_size.toml benchmarks/error_against_size.py $(TABLE1)
	$(PY) -m benchmarks.error_against_size $< $@ $(TABLE1)

# ---- Experiments. Each prints its table, and leaves its pictures in $(OUT).

sigmoid walk accuracy: %: $(OUT)/%.md
	@cat $<

$(OUT)/sigmoid.md $(OUT)/walk.md $(OUT)/accuracy.md: $(OUT)/%.md: configs/%.toml \
		$(wildcard benchmarks/*.py) $(CODE) | $(EXTRAS)
	@mkdir -p $(@D)
	$(PY) -m benchmarks.$* $< $(OUT)/$*.png > $@.part && mv $@.part $@

k-agreement: | $(INSTALLED)
	$(PY) -m benchmarks.k_agreement

words: | $(INSTALLED)
	$(PY) -m benchmarks.words default large

controls contrasts: | $(INSTALLED)
	$(PY) -m benchmarks.$@

text: | $(INSTALLED)
	$(PY) -m benchmarks.text

mistakes: | $(INSTALLED)
	$(PY) -m benchmarks.mistakes $(ARGS)

sensors: | $(INSTALLED)
	@mkdir -p $(OUT)
	$(PY) -m benchmarks.sensors $(OUT)/sensors.png

speech: configs/speech.toml $(DEMO)/recording.id | $(EXTRAS)
	$(PY) -m benchmarks.speech $< "$$RECORDING" $(OUT)

RECOGNISER := $(OUT)/recogniser

intelligibility: $(RECOGNISER)/.installed | $(INSTALLED)
	$(PY) -m benchmarks.intelligibility $(RECOGNISER)/bin/python $(OUT)/intelligibility $(ARGS)

$(RECOGNISER)/.installed:
	$(PYTHON) -m venv $(RECOGNISER)
	$(RECOGNISER)/bin/pip install --quiet torch==2.13.0 transformers==5.27.1 scipy
	touch $@

# The docs' pictures, from the last run of each experiment. The film's tier only names its frames.
FILMED = $(VTCODEBOOK_DATA)/teaching/test/8797-294123-0000.opus

pictures: | $(INSTALLED)
	$(VT) invert "$(FILMED)" --tier phones -o $(OUT)/movement.h5
	$(VT) plot $(OUT)/movement.h5 -o $(OUT)/movement.png
	$(VT) plot $(OUT)/movement.h5 -o $(OUT)/movement.gif
	cp $(OUT)/*.png $(OUT)/movement.gif docs/pictures/

# ---- The codebook that ships. Make it again after any change to the model or to building.

codebook: | $(INSTALLED)
	cd codebook_core/codebook && "$(CURDIR)/$(VT)" build -o default.h5

# ---- The ears that ship. docs/ear.md says how to get such data.

TEACHING := $(OUT)/teaching
# A few texts cannot be read, which is told and gives a status of 1, but the ear is still made.
TEACH = cd $(TEACHING) && { "$(CURDIR)/$(VT)" teach . --transcripts --language folder \
	-c "$(CURDIR)/configs/ear/$*.toml" -o ../ears/$*.h5 || test -s ../ears/$*.h5; }

ear: ear-default ear-large match

# The large ear's texts are aligned by the default one.
ear-large: ear-default

ear-%: | $(TEACHING) $(INSTALLED)
	rm -f $(OUT)/ears/$*.h5
	$(TEACH)
	cp $(OUT)/ears/$*.h5 codebook_core/ear/

# The network behind `match`. It teaches two more ears, which the default one aligns for.
match: | $(TEACHING) $(EXTRAS)
	$(PY) -m benchmarks.fit_match $(TEACHING) codebook_core/ear/match.json

# A folder for each language. Those of LibriSpeech have TextGrids, and so need none.
$(TEACHING):
	mkdir -p $@ && ln -s "$(abspath $(VTCODEBOOK_DATA))"/teaching/languages/*/ $@
	ln -s "$(abspath $(VTCODEBOOK_DATA))/learners/teach" $@/en-us
	ln -s "$(abspath $(VTCODEBOOK_DATA))/teaching/teach" $@/librispeech

# ---- Timings. Run them alone, on a quiet machine.

PEER := $(OUT)/maedeep

bench: $(EXTRAS) compiled
	$(PY) -m benchmarks.speed
	$(PY) -m benchmarks.streaming $(ARGS)
	$(PY) -m benchmarks.live $(OUT)/live.png

bench-peers: $(PEER)/.installed $(RECOGNISER)/.installed compiled
	$(PY) -m benchmarks.peers $(PEER)/bin/python $(RECOGNISER)/bin/python

$(PEER)/.installed:
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/pip install --quiet numpy scipy h5py tqdm shapely scikit-learn
	$(PEER)/bin/pip install --quiet --no-deps maedeep==0.1.3
	touch $@
