const { input } = await tools.stage_input({});
const skus = [...new Set(input.skus)];
const stock = await Promise.all(skus.map((sku) => tools.get_stock({ sku })));
const missing = skus.filter((_, index) => stock[index].tool_error);
const low = skus.filter((_, index) => stock[index].units < input.minimum);
text(JSON.stringify(missing.length ? { failure: { reason: "some SKUs could not be read", missing } } : { low }));
