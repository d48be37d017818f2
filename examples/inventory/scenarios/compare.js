const { input } = await tools.stage_input({});
const { sku } = input;
const [{ availableUnits }, { requestedUnits }] = await Promise.all([tools.getInventory({ sku }), tools.getDemand({ sku })]);
text(JSON.stringify({ sku, availableUnits, requestedUnits, sufficient: availableUnits >= requestedUnits }));
