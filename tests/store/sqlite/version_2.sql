PRAGMA application_id = 1095914561;
PRAGMA user_version = 2;
PRAGMA journal_mode = delete;
BEGIN TRANSACTION;
CREATE TABLE group_sizes (
    namespace BLOB NOT NULL,
    group_name NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (namespace, group_name)
) WITHOUT ROWID;
INSERT INTO "group_sizes" VALUES(CAST('agent' AS BLOB),CAST('group' AS BLOB),1);
CREATE TABLE job_keys (
    namespace BLOB NOT NULL,
    key BLOB NOT NULL,
    holder BLOB NOT NULL,
    process TEXT NOT NULL,
    expires REAL NOT NULL,
    PRIMARY KEY (namespace, key)
) WITHOUT ROWID;
INSERT INTO "job_keys" VALUES(CAST('agent' AS BLOB),CAST('hash' AS BLOB),CAST('j1' AS BLOB),'writer',1800000015.0);
CREATE TABLE leases (
    process TEXT PRIMARY KEY,
    namespace BLOB NOT NULL,
    number INTEGER NOT NULL,
    length REAL NOT NULL,
    expires REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO "leases" VALUES('writer',CAST('agent' AS BLOB),1,15.0,1800000015.0);
CREATE TABLE named_values (
    namespace BLOB NOT NULL,
    name BLOB NOT NULL,
    group_name BLOB,
    expires REAL,
    text BLOB NOT NULL,
    PRIMARY KEY (namespace, name)
) WITHOUT ROWID;
INSERT INTO "named_values" VALUES(CAST('agent' AS BLOB),CAST('group/1' AS BLOB),CAST('group' AS BLOB),1800000300.0,CAST('text' AS BLOB));
INSERT INTO "named_values" VALUES(CAST('agent' AS BLOB),CAST('link:telegram:10' AS BLOB),NULL,NULL,CAST('["telegram:10"]' AS BLOB));
CREATE TABLE orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace BLOB NOT NULL,
    process TEXT NOT NULL,
    expires REAL NOT NULL,
    data BLOB NOT NULL
);
INSERT INTO "orders" VALUES(1800000000000000,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"leave","at":1799999001.0,"agent":"agent","instance_id":"chat"}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000001,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"drop","at":1799999002.0,"channels":["c:1","c:2"],"via":"telegram:777","account":null}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000002,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"forget","at":1799999003.0,"account":"telegram:11"}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000003,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"move","at":1799999004.0,"old":"c:1","new":"c:2"}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000004,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"stop","at":1799999005.0,"handle":"T1"}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000005,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"start","at":1799999006.0,"job_id":"j1","handle":"J1"}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000006,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"requested","at":1799999007.0,"names":["group/1","group/2"]}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000007,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"withdrawn","at":1799999008.0,"names":["group/2"]}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000008,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"link","at":1799999009.0,"account":"telegram:10"}' AS BLOB));
INSERT INTO "orders" VALUES(1800000000000009,CAST('agent' AS BLOB),'writer',1800007200.0,CAST('{"order":"unlink","at":1799999010.0,"account":"telegram:10"}' AS BLOB));
CREATE TABLE places (
    row INTEGER NOT NULL REFERENCES rows ON DELETE CASCADE,
    namespace BLOB NOT NULL,
    listing BLOB NOT NULL,
    urgency INTEGER NOT NULL,
    last REAL NOT NULL,
    PRIMARY KEY (row, listing)
) WITHOUT ROWID;
INSERT INTO "places" VALUES(1,CAST('agent' AS BLOB),CAST('account:telegram:10' AS BLOB),4,1799999990.5);
INSERT INTO "places" VALUES(2,CAST('agent' AS BLOB),CAST('account:telegram:10' AS BLOB),4,1799999995.0);
INSERT INTO "places" VALUES(3,CAST('agent' AS BLOB),CAST('all' AS BLOB),0,1799999002.0);
INSERT INTO "places" VALUES(1,CAST('agent' AS BLOB),CAST('all' AS BLOB),4,1799999990.5);
INSERT INTO "places" VALUES(2,CAST('agent' AS BLOB),CAST('all' AS BLOB),4,1799999995.0);
INSERT INTO "places" VALUES(3,CAST('agent' AS BLOB),CAST('channel:c' AS BLOB),0,1799999002.0);
INSERT INTO "places" VALUES(1,CAST('agent' AS BLOB),CAST('channel:telegram:-1001' AS BLOB),4,1799999990.5);
INSERT INTO "places" VALUES(2,CAST('agent' AS BLOB),CAST('channel:telegram:-1001' AS BLOB),4,1799999995.0);
INSERT INTO "places" VALUES(2,CAST('agent' AS BLOB),CAST('handle:J1' AS BLOB),4,1799999995.0);
INSERT INTO "places" VALUES(1,CAST('agent' AS BLOB),CAST('handle:T1' AS BLOB),4,1799999990.5);
INSERT INTO "places" VALUES(2,CAST('agent' AS BLOB),CAST('shared:telegram:-1001' AS BLOB),4,1799999995.0);
CREATE TABLE rows (
    id INTEGER PRIMARY KEY,
    namespace BLOB NOT NULL,
    key BLOB NOT NULL,
    process TEXT NOT NULL,
    needs_process INTEGER NOT NULL,
    expires REAL NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (namespace, key, process)
);
INSERT INTO "rows" VALUES(1,CAST('agent' AS BLOB),CAST('session:"agent":chat' AS BLOB),'writer',1,1800003600.0,CAST('{"agent":"agent","id":"chat","account":"telegram:10","human":"Añя","title":"Ops","thread":"7","direct":false,"started":1799999900.0,"expires":1800003600.0,"held":true,"status":"waiting","phase":"waiting","last":1799999990.5,"stalls":1800000295.0,"since":1799999950.0,"step":"your approval","error":"KeyError","inferred":true,"stopped":true,"task":"photo","job":"j1","answered":1799999960.0,"cut_short":true,"erred":true,"channel":"telegram:-1001","via":"telegram:777","contact":"overheard","unhandled":true,"turns":[{"handle":"T1","stoppable":true,"status":"waiting","phase":"waiting","last":1799999990.5,"stalls":1800000295.0,"since":1799999950.0,"step":"your approval","error":"KeyError","inferred":true,"stopped":true,"task":"photo","job":"j1","answered":1799999960.0,"cut_short":true,"erred":true}],"ended":[{"handle":"T0","stoppable":false,"status":"done","phase":"ended","last":1799999940.0,"task":"","job":null}]}' AS BLOB));
INSERT INTO "rows" VALUES(2,CAST('agent' AS BLOB),CAST('job:j1' AS BLOB),'writer',1,1800007200.0,CAST('{"agent":"agent","id":"j1","account":"telegram:10","human":"Añя","title":"Ops","thread":"7","direct":false,"started":1799999900.0,"expires":1800003600.0,"held":true,"status":"waiting","phase":"waiting","last":1799999995.0,"stalls":1800000295.0,"since":1799999950.0,"step":"your approval","error":"KeyError","inferred":true,"stopped":true,"channel":"telegram:-1001","label":"Export","done":3,"total":10.5,"note":"412 files","due":1799999800.0,"shared":true,"stoppable":true,"ticketed":true,"handle":"J1","finishes":1800000200.0,"finishes_known_until":1800000100.0}' AS BLOB));
INSERT INTO "rows" VALUES(3,CAST('agent' AS BLOB),CAST('session:"agent":plain' AS BLOB),'writer',0,1800000060.0,CAST('{"agent":"agent","id":"plain","account":null,"human":"unknown","title":null,"thread":null,"direct":true,"started":1799999001.0,"expires":null,"held":false,"status":"idle","phase":"ended","last":1799999002.0,"stalls":null,"since":null,"task":"idle","channel":"c","via":null}' AS BLOB));
CREATE INDEX rows_by_expiry ON rows (expires);
CREATE INDEX rows_by_process ON rows (namespace, process) WHERE needs_process = 1;
CREATE INDEX places_by_rank ON places (namespace, listing, urgency, last);
CREATE INDEX orders_by_namespace ON orders (namespace);
CREATE INDEX orders_by_expiry ON orders (expires);
CREATE INDEX values_by_group ON named_values (namespace, group_name, expires)
    WHERE expires IS NOT NULL;
CREATE INDEX values_by_expiry ON named_values (expires) WHERE expires IS NOT NULL;
CREATE TRIGGER value_added AFTER INSERT ON named_values WHEN new.expires IS NOT NULL
BEGIN
    INSERT INTO group_sizes VALUES (new.namespace, coalesce(new.group_name, 0), 1)
        ON CONFLICT (namespace, group_name) DO UPDATE SET size = size + 1;
END;
CREATE TRIGGER value_gone AFTER DELETE ON named_values WHEN old.expires IS NOT NULL
BEGIN
    UPDATE group_sizes SET size = size - 1
        WHERE namespace = old.namespace AND group_name = coalesce(old.group_name, 0);
    DELETE FROM group_sizes
        WHERE namespace = old.namespace AND group_name = coalesce(old.group_name, 0) AND size = 0;
END;
COMMIT;
