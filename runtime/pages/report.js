// Draws the training report.
