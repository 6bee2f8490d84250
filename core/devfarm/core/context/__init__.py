"""What a model is shown of a repository: a ranked map, and excerpts of files too long to fit."""
