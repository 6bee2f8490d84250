"""What a model is shown of a repository: outlines of files, and excerpts of long ones."""
