"""HL7 v2 result messages in, and the same messages out with notes."""
