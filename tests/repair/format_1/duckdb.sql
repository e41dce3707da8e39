-- The tables before the repair.
CREATE TABLE dim (sk INTEGER, id VARCHAR(9), valid_from TIMESTAMP, valid_to TIMESTAMP, is_current BOOLEAN,
  n DECIMAL(9, 3), f DOUBLE, b BLOB, u UUID, z TIMESTAMPTZ, i INTERVAL, l VARCHAR[], j JSON);
CREATE TABLE sales (sk INTEGER, id VARCHAR(9), sold_at TIMESTAMP, amount DECIMAL(12, 2));
INSERT INTO dim VALUES (1, 'é|~', '2020-01-01', NULL, TRUE,
  1.5, 1e-7, '\xFF', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2020-01-01 01:00:00.25+02',
  '36 hours', ['a', NULL], '{"b": 1.0,  "a": 2}');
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
CREATE TABLE IF NOT EXISTS "main"."integrity_repairs" ("format" BIGINT NOT NULL, "entry" BIGINT NOT NULL PRIMARY KEY, "digest" TEXT NOT NULL, "action" TEXT NOT NULL, "actor" TEXT NOT NULL, "database_user" TEXT NOT NULL, "run_id" TEXT NOT NULL, "at" TEXT NOT NULL, "rows_changed" BIGINT NOT NULL, "details" TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS "main"."integrity_repair_images" ("format" BIGINT NOT NULL, "digest" TEXT NOT NULL, "part" BIGINT NOT NULL, "member" TEXT NOT NULL, "state_before" TEXT NOT NULL, "state_after" TEXT NOT NULL, "watched" TEXT NOT NULL, "before_images" TEXT NOT NULL);
INSERT INTO "main"."integrity_repair_images" ("format", "digest", "part", "member", "state_before", "state_after", "watched", "before_images") VALUES
  (1, '6d4896d5a631', 1, '["\u00e9|~"]', '27a0ad6bff5f41227266b525d8026510', '9042c95e87d648a051e237b45fe67c39', '[["\u00e9|~"]]', '[{"row": {"sk": "1", "id": "\u00e9|~", "valid_from": "2020-01-01 00:00:00", "valid_to": null, "is_current": "1", "n": "1.5", "f": "0.0000001", "b": "ff", "u": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "z": "2019-12-31 23:00:00.25", "i": "0 months 129600000000 microseconds", "l": "[\"a\",null]", "j": "{\"b\": 1.0,  \"a\": 2}"}, "fingerprint": "859663189683378375", "copies": 1, "became": {"valid_to": "2020-02-01 00:00:00", "is_current": "0"}, "copies_kept": 1, "made_current": false}]'),
  (1, '6d4896d5a631', 1, '["twin"]', 'ffe0a0ba5ddab8701c4d356d0ec672d8', 'c8da84aaa7d727fc5762554d11f7948e', '[["twin"]]', '[{"row": {"sk": "3", "id": "twin", "valid_from": "2020-01-01 00:00:00", "valid_to": null, "is_current": "1", "n": null, "f": null, "b": null, "u": null, "z": null, "i": null, "l": null, "j": null}, "fingerprint": "501076289104050893", "copies": 2, "became": {"valid_to": null, "is_current": "1"}, "copies_kept": 1, "made_current": false}]');
INSERT INTO "main"."integrity_repair_images" ("format", "digest", "part", "member", "state_before", "state_after", "watched", "before_images") VALUES
  (1, '6d4896d5a631', 2, '["\u00e9|~"]', '922dd9f814f6097d775b36abcc601f12', 'ec5da99497b4e6f0e445ead4468c9fe2', '[["1", "2020-03-01 00:00:00", "\u00e9|~"], ["2", "2020-03-01 00:00:00", "\u00e9|~"]]', '[{"row": {"sk": "1", "id": "\u00e9|~", "sold_at": "2020-03-01 00:00:00", "amount": "20"}, "fingerprint": "912644786760526374", "copies": 1, "became": {"sk": "2"}, "copies_kept": 1, "made_current": false}, {"row": {"sk": "2", "id": "\u00e9|~", "sold_at": "2020-03-01 00:00:00", "amount": "20"}, "fingerprint": "912644786760526374", "copies": 1, "became": {"sk": "2"}, "copies_kept": 1, "made_current": false}]');
INSERT INTO "main"."integrity_repairs" ("format", "entry", "digest", "action", "actor", "database_user", "run_id", "at", "rows_changed", "details") VALUES
  (1, 1, '6d4896d5a631', 'apply', 'ada', 'duckdb', 'd9ca949fcad1', '2026-12-25T12:34:40Z', 3, '{"parts": [{"dimension": "dim", "label": "dim", "home": ["main", "dim"], "columns": ["sk", "id", "valid_from", "valid_to", "is_current", "n", "f", "b", "u", "z", "i", "l", "j"], "picks": ["id"], "locator": ["id", "valid_from", "valid_to", "is_current"], "changeable": ["valid_to", "is_current"]}, {"dimension": "dim", "label": "sales", "home": ["main", "sales"], "columns": ["sk", "id", "sold_at", "amount"], "picks": ["sk", "sold_at", "id"], "locator": ["sk", "sold_at", "id"], "changeable": ["sk"]}], "saved": 3}');
