"""The names and limits of what the model takes and gives. Cheap to import."""

PARAMETERS = (
    "jaw",
    "dorsum_position",
    "dorsum_shape",
    "apex",
    "lip_height",
    "lip_protrusion",
    "larynx_height",
)
DIMENSIONS = len(PARAMETERS)
LIMIT = 3.0  # every parameter lies within this many standard deviations of 0
MIN_AREA = 0.1  # cm²: a shape is allowed when every section is wider than this
CLOSED_AREA = 0.01  # cm²: at or below this the tract is closed, and has no formants
# How freely each articulator leaves its rest. The jaw and protrusion change the sound little, so
# that least effort would leave them still. Lip height changes it much, and would be overused.
FREEDOMS = dict.fromkeys(PARAMETERS, 1.0) | {"jaw": 1.3, "lip_height": 0.7, "lip_protrusion": 1.5}
FLESH_POINTS = ("tongue_tip", "tongue_body", "tongue_dorsum", "upper_lip", "lower_lip", "jaw")
