# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: Two zones are converted, and one does not exist.
input: ../input.json

model:
  - program: convert.js
  - say: It is 18:00 in Tokyo and 14:45 in Kathmandu. Mars/Olympus is no time zone.

expect:
  output:
    times: [{zone: Asia/Tokyo, at: '18:00'}, {zone: Asia/Kathmandu, at: '14:45'}]
    unknown: [Mars/Olympus]
  violations: []

# Without these, `ptcc test --mcp mcp.json` asks the real server.
tools:
  convert_time:
    - args: {target_timezone: Asia/Tokyo}
      result: {target: {datetime: '2027-01-04T18:00:00+09:00'}}
    - args: {target_timezone: Asia/Kathmandu}
      result: {target: {datetime: '2027-01-04T14:45:00+05:45'}}
    - error: no such zone
