-- The tables before the repair.
CREATE TABLE dim (sk INTEGER, id VARCHAR(9), valid_from DATETIME(6), valid_to DATETIME(6), is_current BOOLEAN,
  n DECIMAL(9, 3), f DOUBLE, b BLOB, d DATE, t TIME);
CREATE TABLE sales (sk INTEGER, id VARCHAR(9), sold_at DATETIME(6), amount DECIMAL(12, 2));
INSERT INTO dim VALUES (1, 'é|~', '2020-01-01', NULL, TRUE,
  1.5, 1e-7, X'FF', '2020-01-01', '01:00:00');
INSERT INTO dim (sk, id, valid_from, valid_to, is_current) VALUES
  (2, 'é|~', '2020-02-01', NULL, TRUE), (3, 'twin', '2020-01-01', NULL, TRUE), (3, 'twin', '2020-01-01', NULL, TRUE);
INSERT INTO sales VALUES (1, 'é|~', '2020-03-01', 20), (2, 'é|~', '2020-03-01', 20), (3, 'twin', '2020-03-01', 5);
CREATE TABLE dim_before AS SELECT * FROM dim;
CREATE TABLE sales_before AS SELECT * FROM sales;

-- What the repair did.
UPDATE dim SET valid_to = '2020-02-01', is_current = FALSE WHERE sk = 1;
DELETE FROM dim WHERE sk = 3;
INSERT INTO dim (sk, id, valid_from, valid_to, is_current) VALUES (3, 'twin', '2020-01-01', NULL, TRUE);
UPDATE sales SET sk = 2 WHERE sk = 1;

-- Its record, in the statements that release 1.0.0 ran, less the name of the database.
CREATE TABLE IF NOT EXISTS `integrity_repairs` (`format` BIGINT NOT NULL, `entry` BIGINT NOT NULL PRIMARY KEY, `digest` LONGTEXT NOT NULL, `action` LONGTEXT NOT NULL, `actor` LONGTEXT NOT NULL, `database_user` LONGTEXT NOT NULL, `run_id` LONGTEXT NOT NULL, `at` LONGTEXT NOT NULL, `rows_changed` BIGINT NOT NULL, `details` LONGTEXT NOT NULL) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE TABLE IF NOT EXISTS `integrity_repair_images` (`format` BIGINT NOT NULL, `digest` LONGTEXT NOT NULL, `part` BIGINT NOT NULL, `member` LONGTEXT NOT NULL, `state_before` LONGTEXT NOT NULL, `state_after` LONGTEXT NOT NULL, `watched` LONGTEXT NOT NULL, `before_images` LONGTEXT NOT NULL) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
INSERT INTO `integrity_repair_images` (`format`, `digest`, `part`, `member`, `state_before`, `state_after`, `watched`, `before_images`) VALUES
  (1, '9fb8516fbcb2', 1, _utf8mb4 X'5b225c75303065397c7e225d', '791da0b3d7e5b6b4016b9a3a5298ff0c', '961950bc02cd356985277bd2d11fc764', _utf8mb4 X'5b5b225c75303065397c7e225d5d', _utf8mb4 X'5b7b22726f77223a207b22736b223a202231222c20226964223a20225c75303065397c7e222c202276616c69645f66726f6d223a2022323032302d30312d30312030303a30303a3030222c202276616c69645f746f223a206e756c6c2c202269735f63757272656e74223a202231222c20226e223a2022312e35222c202266223a2022302e30303030303031222c202262223a20226666222c202264223a2022323032302d30312d3031222c202274223a202230313a30303a3030227d2c202266696e6765727072696e74223a2022343130323538313733383535363938323037222c2022636f70696573223a20312c2022626563616d65223a207b2276616c69645f746f223a2022323032302d30322d30312030303a30303a3030222c202269735f63757272656e74223a202230227d2c2022636f706965735f6b657074223a20312c20226d6164655f63757272656e74223a2066616c73657d5d'),
  (1, '9fb8516fbcb2', 1, '["twin"]', '998a01d8eabf791ef985093a1c320fe2', '63d5aba1ec6ba779fa3cd8e6f3948d07', '[["twin"]]', '[{"row": {"sk": "3", "id": "twin", "valid_from": "2020-01-01 00:00:00", "valid_to": null, "is_current": "1", "n": null, "f": null, "b": null, "d": null, "t": null}, "fingerprint": "458212112017451384", "copies": 2, "became": {"valid_to": null, "is_current": "1"}, "copies_kept": 1, "made_current": false}]');
INSERT INTO `integrity_repair_images` (`format`, `digest`, `part`, `member`, `state_before`, `state_after`, `watched`, `before_images`) VALUES
  (1, '9fb8516fbcb2', 2, _utf8mb4 X'5b225c75303065397c7e225d', '922dd9f814f6097d775b36abcc601f12', 'ec5da99497b4e6f0e445ead4468c9fe2', _utf8mb4 X'5b5b2231222c2022323032302d30332d30312030303a30303a3030222c20225c75303065397c7e225d2c205b2232222c2022323032302d30332d30312030303a30303a3030222c20225c75303065397c7e225d5d', _utf8mb4 X'5b7b22726f77223a207b22736b223a202231222c20226964223a20225c75303065397c7e222c2022736f6c645f6174223a2022323032302d30332d30312030303a30303a3030222c2022616d6f756e74223a20223230227d2c202266696e6765727072696e74223a2022393132363434373836373630353236333734222c2022636f70696573223a20312c2022626563616d65223a207b22736b223a202232227d2c2022636f706965735f6b657074223a20312c20226d6164655f63757272656e74223a2066616c73657d2c207b22726f77223a207b22736b223a202232222c20226964223a20225c75303065397c7e222c2022736f6c645f6174223a2022323032302d30332d30312030303a30303a3030222c2022616d6f756e74223a20223230227d2c202266696e6765727072696e74223a2022393132363434373836373630353236333734222c2022636f70696573223a20312c2022626563616d65223a207b22736b223a202232227d2c2022636f706965735f6b657074223a20312c20226d6164655f63757272656e74223a2066616c73657d5d');
INSERT INTO `integrity_repairs` (`format`, `entry`, `digest`, `action`, `actor`, `database_user`, `run_id`, `at`, `rows_changed`, `details`) VALUES
  (1, 1, '9fb8516fbcb2', 'apply', 'ada', 'root@127.0.0.1', '12e4ca035d80', '2026-12-25T12:34:48Z', 3, '{"parts": [{"dimension": "dim", "label": "dim", "home": ["DATABASE_NAME", "dim"], "columns": ["sk", "id", "valid_from", "valid_to", "is_current", "n", "f", "b", "d", "t"], "picks": ["id"], "locator": ["id", "valid_from", "valid_to", "is_current"], "changeable": ["valid_to", "is_current"]}, {"dimension": "dim", "label": "sales", "home": ["DATABASE_NAME", "sales"], "columns": ["sk", "id", "sold_at", "amount"], "picks": ["sk", "sold_at", "id"], "locator": ["sk", "sold_at", "id"], "changeable": ["sk"]}], "saved": 3}');
