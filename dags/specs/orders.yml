format: 1
key: order_id
min_rows: 1
aggregates:
  - {name: total_amount, expr: "SUM(CAST(amount AS DECIMAL(18,2)))", tolerance: 0}
  - {name: customers, expr: "COUNT(DISTINCT customer_id)"}
