-- What the two baselines were recorded on.
CREATE TABLE a (id INTEGER, region VARCHAR, amount DECIMAL(9, 2), share DOUBLE, seen_at TIMESTAMP);
CREATE TABLE b AS FROM a;
INSERT INTO a VALUES (1, 'é', 1.50, 0.1, '2020-01-01 10:00:00.5'), (2, 'north', 2, 0, NULL), (3, 'north', 3, 0, NULL),
  (5, 'south', 5, 0, NULL), (5, 'south', 6, 0, NULL);
INSERT INTO b VALUES (1, 'e', 1.51, 0.2, '2020-01-01 10:00:00'), (3, 'north', 3, 0, NULL), (3, 'north', 3, 0, NULL),
  (4, NULL, 4, 0, NULL), (5, 'south', 5, 0, NULL), (5, 'south', 7, 0, NULL);

CREATE TABLE dim (sk INTEGER, id VARCHAR, name VARCHAR, valid_from TIMESTAMP, valid_to TIMESTAMP, is_current BOOLEAN);
INSERT INTO dim VALUES
  (1, 'é', 'x', '2020-01-01', NULL, TRUE), (2, 'é', 'y', '2020-02-01 10:00:00.5', NULL, TRUE),
  (3, 'gap', 'x', '2020-01-01', '2020-01-05', FALSE), (4, 'gap', 'x', '2020-02-01', NULL, FALSE),
  (5, NULL, 'x', '2020-01-01', NULL, TRUE);
CREATE TABLE sales (sk INTEGER, id VARCHAR, sold_at TIMESTAMP, amount DECIMAL(9, 2));
INSERT INTO sales VALUES (1, 'é', '2020-03-01', 1.50), (3, 'gap', '2020-01-10', 2), (99, 'gap', '2020-03-01', 3);
