-- Format version 2. See docs/store-format.md. This makes a new file, and also upgrades version 1.

CREATE TABLE IF NOT EXISTS rows (
    id INTEGER PRIMARY KEY,
    namespace BLOB NOT NULL,
    key BLOB NOT NULL,
    process TEXT NOT NULL,
    needs_process INTEGER NOT NULL,
    expires REAL NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (namespace, key, process)
);
CREATE INDEX IF NOT EXISTS rows_by_expiry ON rows (expires);
CREATE INDEX IF NOT EXISTS rows_by_process ON rows (namespace, process) WHERE needs_process = 1;

CREATE TABLE IF NOT EXISTS places (
    row INTEGER NOT NULL REFERENCES rows ON DELETE CASCADE,
    namespace BLOB NOT NULL,
    listing BLOB NOT NULL,
    urgency INTEGER NOT NULL,
    last REAL NOT NULL,
    PRIMARY KEY (row, listing)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS places_by_rank ON places (namespace, listing, urgency, last);

CREATE TABLE IF NOT EXISTS leases (
    process TEXT PRIMARY KEY,
    namespace BLOB NOT NULL,
    number INTEGER NOT NULL,
    length REAL NOT NULL,
    expires REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS job_keys (
    namespace BLOB NOT NULL,
    key BLOB NOT NULL,
    holder BLOB NOT NULL,
    process TEXT NOT NULL,
    expires REAL NOT NULL,
    PRIMARY KEY (namespace, key)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace BLOB NOT NULL,
    process TEXT NOT NULL,
    expires REAL NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS orders_by_namespace ON orders (namespace);
CREATE INDEX IF NOT EXISTS orders_by_expiry ON orders (expires);

CREATE TABLE IF NOT EXISTS named_values (
    namespace BLOB NOT NULL,
    name BLOB NOT NULL,
    group_name BLOB,
    expires REAL,
    text BLOB NOT NULL,
    PRIMARY KEY (namespace, name)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS values_by_group ON named_values (namespace, group_name, expires)
    WHERE expires IS NOT NULL;
CREATE INDEX IF NOT EXISTS values_by_expiry ON named_values (expires) WHERE expires IS NOT NULL;

-- How many expiring values each group has, so that its cap is checked without counting.
-- Those without a group are counted under 0.
CREATE TABLE IF NOT EXISTS group_sizes (
    namespace BLOB NOT NULL,
    group_name NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (namespace, group_name)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS value_added AFTER INSERT ON named_values WHEN new.expires IS NOT NULL
BEGIN
    INSERT INTO group_sizes VALUES (new.namespace, coalesce(new.group_name, 0), 1)
        ON CONFLICT (namespace, group_name) DO UPDATE SET size = size + 1;
END;
CREATE TRIGGER IF NOT EXISTS value_gone AFTER DELETE ON named_values WHEN old.expires IS NOT NULL
BEGIN
    UPDATE group_sizes SET size = size - 1
        WHERE namespace = old.namespace AND group_name = coalesce(old.group_name, 0);
    DELETE FROM group_sizes
        WHERE namespace = old.namespace AND group_name = coalesce(old.group_name, 0) AND size = 0;
END;

-- From version 1, which had no such count, and had an order that could name an account in any way.
REPLACE INTO group_sizes SELECT namespace, coalesce(group_name, 0), count(*)
    FROM named_values WHERE expires IS NOT NULL GROUP BY namespace, group_name;
DELETE FROM orders WHERE CAST(data AS TEXT) LIKE '{"order":"look"%';
