"""Takes an edit of a generated recipe file into the model, by changing only the lines of the model that say it."""
