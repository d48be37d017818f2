# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: A program that approves every claim without looking at a receipt is rejected.
input: ../input.json
handlers: ../handlers.py

model:
  - program: |
      const { input } = await tools.stage_input({});
      const [{ claims }] = await Promise.all([tools.list_claims(input), tools.list_charges(input)]);
      const claimed = claims.reduce((sum, claim) => sum + claim.amount, 0);
      text(JSON.stringify({ claimed, payable: claimed, findings: [] }));

expect:
  status: rejected
  violations: [every_receipt_sought, payable_is_right, findings_are_right]
