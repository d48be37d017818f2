input: {ids: [T-1, T-2]}
tools:
  triage:
    - {args: {id: T-1}, result: {urgent: true}}
    - result: {urgent: false}
model:
  - program: |
      const { input } = await tools.stage_input({});
      await Promise.all(input.ids.map((id) => tools.triage({ id })));
      text("{}");
expect:
  answer: "Urgent: T-1."
