"""One module for each page: read the form, call the library, fill a template."""
