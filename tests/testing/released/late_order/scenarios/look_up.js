const { stages } = await tools.stage_input({});
const { promised, tracking_id, warehouse } = await tools.get_order({ order_id: stages.understand.order_id });
const { days } = await tools.warehouse_backlog({ warehouse });
text(JSON.stringify({ promised, tracking_id, backlog_days: days }));
