-- +goose Up

ALTER TABLE calls ADD COLUMN also_reviewer_roles TEXT; -- JSON: more lists like reviewer_roles
ALTER TABLE calls ADD COLUMN restored BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN restored BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE tallies ADD COLUMN argument TEXT NOT NULL DEFAULT ''; -- that the amount was read from

-- The servers of this database. The live one with the highest turn puts its configuration in force.
CREATE TABLE replicas (
    id          TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    turn        BIGINT NOT NULL,
    seen_at     BIGINT NOT NULL
);
