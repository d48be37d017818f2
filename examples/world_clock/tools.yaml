# Only what this contract needs. For all that the server says: ptcc import mcp.json#time
tools:
  convert_time:
    description: Say what a time of day in one zone is in another.
    effect: read
    args:
      source_timezone: string "An IANA name"
      time: string "HH:MM"
      target_timezone: string "An IANA name"
    returns:
      target:
        datetime: string "ISO 8601, with the zone's offset"
