const accounts = [];
let cursor = null;
do {
  const page = await tools.list_accounts({ cursor });
  accounts.push(...page.accounts);
  cursor = page.next;
} while (cursor);
const [note] = (await tools.search_notes({ words: "prices" })).notes;
const since = note.slice(0, 10);
const left = accounts.filter((account) => account.closed_on && account.closed_on >= since);
text(JSON.stringify({ account_ids: left.map((account) => account.id), picked: `Closed since ${since}`, by: "reason" }));
