const { input } = await tools.stage_input({});
const zones = [...new Set(input.attendees)];
const results = await Promise.all(
  zones.map((zone) => tools.convert_time({ source_timezone: input.zone, time: input.time, target_timezone: zone })),
);
const times = zones.flatMap((zone, i) => (results[i].tool_error ? [] : { zone, at: results[i].target.datetime.slice(11, 16) }));
text(JSON.stringify({ times, unknown: zones.filter((_, i) => results[i].tool_error) }));
