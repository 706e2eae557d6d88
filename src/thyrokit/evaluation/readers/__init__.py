"""A reader study: a table of ratings and findings is read, analysed and presented."""
