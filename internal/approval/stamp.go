package approval

// Stamp stands for a call in a list. It differs once the call has been reviewed, escalated or commented on, has moved on or has a warning.
type Stamp struct {
	ID    string
	Key   int64 // what the list is sorted by
	State string
}

// StampPage is a CallPage in stamps.
type StampPage struct {
	Stamps []Stamp
	Next   string
}
