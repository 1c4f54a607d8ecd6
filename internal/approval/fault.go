package approval

import "errors"

// ErrNoDatabase marks a fault that says nothing about the request, only that the
// database was not available. It is no refusal, so no call ends because of it.
var ErrNoDatabase = errors.New("the database is not available")
