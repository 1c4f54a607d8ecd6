package templates

// Value is JSON as people read it: a text, a list or labelled fields.
type Value struct {
	Text     string
	Style    ValueStyle
	Items    []Value
	Fields   []Argument
	Passages []Passage // the text again, if what an edit changed in it is marked
}

// Passage is a part of an edited text.
type Passage struct {
	Text string
	Mark Mark // empty for what the edit left alone
}

// Mark is the element that shows what an edit did to a passage.
type Mark string

// The marks.
const (
	Removed Mark = "del"
	Added   Mark = "ins"
)

// ValueStyle tells a text from other values that would read the same.
type ValueStyle string

// The styles. A text has none.
const (
	StyleLiteral ValueStyle = "literal" // a number, true, false or null
	StyleJSON    ValueStyle = "json"    // a list or an object with too many parts to draw one by one
	StyleMoney   ValueStyle = "money"
	StyleAbsent  ValueStyle = "absent" // our words for nothing
)

// Argument is a labelled value.
type Argument struct {
	Label  string
	Value  Value
	Was    *Value // what an edit replaced
	Unsent bool   // it has no bearing on the tool's request
}

// Arguments are a call's arguments, and the words for the two sides of an edit.
type Arguments struct {
	List     []Argument
	Old, New string
}
