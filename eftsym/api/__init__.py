"""Arguments in; a result of `render/results` out. One module for each command, with no mathematics and no prose."""
