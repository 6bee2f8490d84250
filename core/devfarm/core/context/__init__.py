"""What a model is shown of a repository: a ranked map, and excerpts of files too long to fit."""

from devfarm.core.context.excerpts import excerpt
from devfarm.core.context.maps import MappedFile, render_map
from devfarm.core.context.ranking import Mapper

__all__ = ["MappedFile", "Mapper", "excerpt", "render_map"]
