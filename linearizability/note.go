package linearizability

// Note tells of trouble that breaks no rule. It has no part in the verdict.
type Note struct {
	Kind    NoteKind `json:"kind"`
	Message string   `json:"message"`
	// Lines are the lines that matter, in order.
	Lines []int `json:"lines"`
}

// NoteKind says what a note is about. Later releases may have more kinds.
type NoteKind string

// The kinds of note that a check gives.
const (
	LostAtClose NoteKind = "lost-at-close" // messages that a close dropped
	Stuck       NoteKind = "stuck"         // posts that can never end
)
