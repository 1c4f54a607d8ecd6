package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/store"
)

func TestEveryStepOfATransactionGivesUpOnSilence(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]struct {
		after  []string
		stored string
	}{
		"a statement": {[]string{"pg_advisory_xact_lock", "total"}, "1"},
		"the commit":  {[]string{"total", "COMMIT"}, "2"}, // made once, though its answer was lost
		"the begin":   {[]string{"BEGIN"}, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := dbtest.Postgres(t).Proxy(t)
			db := open(t, proxy.Database, short)
			add := func(tx *store.Tx) error { return increment(t.Context(), tx, "total") }
			proxy.SilenceAfter(step.after...)
			require.ErrorIs(t, db.Tx(t.Context(), add), approval.ErrNoDatabase)
			require.NoError(t, db.Tx(t.Context(), add))
			assert.Equal(t, step.stored, setting(t, db, "total"))
		})
	}
}

func TestOneSilentConnectionRetiresTheOthers(t *testing.T) {
	t.Parallel()
	proxy := dbtest.Postgres(t).Proxy(t)
	db := open(t, proxy.Database, short)
	var nest func(depth int) error // opens that many connections
	nest = func(depth int) error {
		if depth == 0 {
			return nil
		}
		return db.Tx(t.Context(), func(*store.Tx) error { return nest(depth - 1) })
	}
	require.NoError(t, nest(5))
	require.GreaterOrEqual(t, proxy.Silence("BEGIN; SET LOCAL"), 5)
	_, err := db.Setting(t.Context(), "any")
	require.ErrorIs(t, err, approval.ErrNoDatabase)
	require.NoError(t, nest(5))
}

func TestLiveUpdatesOutliveASilentConnection(t *testing.T) {
	t.Parallel()
	for _, silenced := range []string{"LISTEN", "pg_notify"} {
		t.Run(silenced, func(t *testing.T) {
			t.Parallel()
			proxy := dbtest.Postgres(t).Proxy(t)
			here, there := open(t, proxy.Database, short), open(t, proxy.Database, short)
			crosses(t, here, there, "before")
			require.Positive(t, proxy.Silence(silenced))
			crosses(t, here, there, "after")
		})
	}
}

func crosses(t *testing.T, here, there *store.DB, text string) {
	t.Helper()
	apptest.Eventually(t, "a draft reaches the other server", func() bool {
		here.Hub.SetDraft("c", "q", "")
		here.Hub.SetDraft("c", "q", text)
		return there.Hub.DraftOf("c") == text
	})
}

func TestOnlyLongWorkMayTakeLong(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	db := open(t, d, short)
	_, err := d.Raw(t).Exec(`
		CREATE FUNCTION slow() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(3); RETURN NEW; END' LANGUAGE plpgsql;
		CREATE TRIGGER slow BEFORE INSERT ON settings FOR EACH ROW EXECUTE FUNCTION slow()`)
	require.NoError(t, err)
	ctx := t.Context()
	write := func(tx *store.Tx) error { return tx.SetSetting(ctx, "slow", "done") }
	require.ErrorIs(t, db.Tx(ctx, write), approval.ErrNoDatabase)
	assert.Empty(t, setting(t, db, "slow"))
	ctx = store.AllowLong(ctx)
	require.NoError(t, db.Tx(ctx, write))
	assert.Equal(t, "done", setting(t, db, "slow"))
}

func TestAMigrationMayTakeLong(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	d.DropSchema(t)
	_, err := d.Raw(t).Exec(`
		CREATE SEQUENCE changes;
		CREATE FUNCTION slow() RETURNS event_trigger
			AS $$BEGIN IF nextval('changes') = 3 THEN PERFORM pg_sleep(3); END IF; END$$ LANGUAGE plpgsql;
		CREATE EVENT TRIGGER slow ON ddl_command_start EXECUTE FUNCTION slow()`)
	require.NoError(t, err)
	require.NoError(t, open(t, d, short).Probe(t.Context()))
}

func TestNoStatementIsCompiled(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	d.URL += "&options=-c%20jit%3Don"
	db := open(t, d, short)
	_, err := d.Raw(t).Exec(`
		ALTER TABLE settings RENAME TO stored;
		CREATE VIEW settings AS SELECT * FROM stored UNION ALL SELECT 'jit', current_setting('jit')`)
	require.NoError(t, err)
	assert.Equal(t, "off", setting(t, db, "jit"))
}

func TestURLParametersWorkOrAreNamed(t *testing.T) {
	t.Parallel()
	d := dbtest.Postgres(t)
	for parameters, refusal := range map[string]string{
		"channel_binding=prefer&gssencmode=disable&sslcompression=0":               "",
		"keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3": "",
		"keepalives=0&tcp_user_timeout=9000&connect_timeout=20&pgbouncer=true":     "",
		"application_name=gate&target_session_attrs=read-write":                    "",
		"options=-c%20statement_timeout%3D60000":                                   "",

		"channel_binding=require": "channel_binding can only be prefer or disable",
		"keepalives_idle=soon":    "keepalives_idle must be a whole number",
		"sslcrl=/etc/crl.pem":     "the driver lacks sslcrl",
		"connection_limit=5":      `"connection_limit" (42704); take that parameter out of --database`,
	} {
		db, err := store.Open(t.Context(), store.Options{Dir: d.Dir, URL: d.URL + "&" + parameters, Log: dbtest.Log(t)})
		if refusal != "" {
			assert.ErrorContains(t, err, refusal)
		} else if assert.NoError(t, err, parameters) {
			assert.NoError(t, db.Close())
		}
	}
}

func TestPoolers(t *testing.T) {
	t.Parallel()
	for settings, works := range map[string]bool{
		"pool_mode = session":     true,
		"pool_mode = transaction": false,
		"pool_mode = statement":   false,
		"pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3": false,
	} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			d := dbtest.Postgres(t).PgBouncer(t, settings)
			if works {
				crosses(t, d.Open(t), d.Open(t), "through the pooler")
				return
			}
			_, err := store.Open(t.Context(), store.Options{Dir: d.Dir, URL: d.URL, Log: dbtest.Log(t)})
			assert.ErrorContains(t, err, "a pooler in transaction mode")
		})
	}
}
