"""The table of scenarios."""

from fairlap.generation.scenario import GENERATION
from fairlap.inference.scenario import WARM
from fairlap.layers.scenario import LAYERS
from fairlap.profiling.scenario import TRACE
from fairlap.sustained.scenario import SUSTAINED

# Those that make subjects come first, since the others work on them. A document has their sections in reverse order,
# so that what was asked for specially comes before what every run has.
SCENARIOS = [WARM, GENERATION, SUSTAINED, LAYERS, TRACE]
