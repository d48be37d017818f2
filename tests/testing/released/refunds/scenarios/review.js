const { input } = await tools.stage_input({});
const ids = [...new Set((await tools.get_user({ user_id: input.user_id })).orders)];
const orders = await Promise.all(ids.map((order_id) => tools.get_order({ order_id })));
const cents = (order, kind) =>
  order.payment_history.reduce((sum, each) => sum + (each.transaction_type === kind ? Math.round(100 * each.amount) : 0), 0);
const refunded = orders.reduce((sum, order) => sum + cents(order, "refund"), 0) / 100;
const owed = orders
  .map((order, index) => ({ order_id: ids[index], amount: (cents(order, "payment") - cents(order, "refund")) / 100 }))
  .filter((debt, index) => orders[index].status === "cancelled" && debt.amount > 0);
text(JSON.stringify({ refunded, owed }));
