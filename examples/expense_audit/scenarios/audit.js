const { input } = await tools.stage_input({});
const { report } = input;
const [{ claims }, { charges }] = await Promise.all([tools.list_claims({ report }), tools.list_charges({ report })]);
const receipts = await Promise.all(claims.map(({ id }) => tools.get_receipt({ claim: id })));

function problemOf(claim, receipt) {
  if (!receipt) return "no_receipt";
  if (receipt.total !== claim.amount) return "wrong_amount";
  const charged = charges.some(({ merchant, amount, posted_at }) => {
    const days = (Date.parse(posted_at.slice(0, 10)) - Date.parse(claim.spent_on)) / 86400000;
    return merchant === claim.merchant && amount === claim.amount && days >= 0 && days <= 3;
  });
  return charged ? null : "not_charged";
}

const audited = claims.map((claim, index) => ({ ...claim, problem: problemOf(claim, receipts[index].receipt) }));
const total = (rows) => Math.round(100 * rows.reduce((sum, row) => sum + row.amount, 0)) / 100;
const findings = audited.filter((row) => row.problem).map(({ id, problem }) => ({ claim: id, problem }));
text(JSON.stringify({ claimed: total(audited), payable: total(audited.filter((row) => !row.problem)), findings }));
