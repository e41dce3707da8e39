format: 1
dimensions:
  dim_customer:
    table: dim_customer
    business_key: [customer_id]
    surrogate_key: customer_sk
    valid_from: valid_from
    valid_to: valid_to
    current_flag: is_current
    loaded_at: loaded_at
    unknown_member: -1
    type1: [name]
    type2: [credit_limit, segment]
    facts:
      - table: fact_sales
        surrogate_key: customer_sk
        business_key: [customer_id]
        event_time: sold_at
        measure: amount
  dim_product:
    table: dim_product
    business_key: [sku]
    surrogate_key: product_sk
    valid_from: valid_from
    valid_to: valid_to
    current_flag: is_current
    current_value: Y
    interval: closed_closed
    step: 1 day
    open_end: 9999-12-31
    loaded_at: loaded_at
    type1: [title]
    type2: [list_price, category]
    facts:
      - {table: fact_sales, surrogate_key: product_sk, event_time: sold_at, measure: amount}
