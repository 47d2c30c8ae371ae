"""What undo keeps on disk: a history for each project, and copies of files, under one cap."""
