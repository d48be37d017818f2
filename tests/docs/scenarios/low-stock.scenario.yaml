input: {skus: [bolt, nut, washer], minimum: 10}
tools:
  get_stock:
    - {args: {sku: bolt}, result: {units: 400}}
    - {result: {units: 3}}
model:
  - program: |
      const { input } = await tools.stage_input({});
      const stock = await Promise.all(input.skus.map((sku) => tools.get_stock({ sku })));
      text(JSON.stringify({ low: input.skus.filter((sku, at) => stock[at].units < input.minimum) }));
