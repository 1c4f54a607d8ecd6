-- +goose Up

-- Erasure by age walks the conversations, oldest first, and deletes the keys of what it erases.
CREATE INDEX conversations_by_age ON conversations (created_at, id);
CREATE INDEX idempotency_keys_of_record ON idempotency_keys (record_id);
