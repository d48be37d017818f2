# yaml-language-server: $schema=../../grammar/contract.schema.json
# Its tool runs on an MCP server, so there are no handlers:
#   pip install mcp-server-time
#   ptcc run stage.yaml --input input.json --mcp mcp.json
ptc: 1
name: world_clock
description: A meeting's local time in several zones, from an MCP server.
model: gpt-5.6-terra
include: tools.yaml

input:
  time: string /([01]\d|2[0-3]):[0-5]\d/ "Today, on the 24-hour clock"
  zone: string
  attendees: list<string>(1..50) "Their IANA time zones"

stages:
  convert:
    mode: program
    goal: Give the meeting's local time for each distinct zone among the attendees. List the zones that the tool refuses.
    tools:
      convert_time:
        allow: args.time == input.time and args.source_timezone == input.zone and args.target_timezone in input.attendees
        tolerate: 100%
    output:
      times: list<LocalTime>
      unknown: list<string>
    let:
      converted: calls.convert_time[*].args.target_timezone
      refused: errors.convert_time[*].args.target_timezone
    ensure:
      every_zone_tried: same(converted + refused, unique(input.attendees))
      times_are_real: >-
        same([(t.zone, t.at) for t in output.times],
             [(c.args.target_timezone, c.result.target.datetime[11:16]) for c in calls.convert_time])
      failures_reported: same(output.unknown, refused)
      server_answered: all(e.error.code == "tool-error" for e in errors.convert_time)
    answer:
      mention: output.times[*].at + output.unknown

types:
  LocalTime:
    zone: string
    at: string "HH:MM"
