"""FHIR results in, and DiagnosticReports out."""
