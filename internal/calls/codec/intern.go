package codec

// nameCache remembers recent names by their hash. It is quicker than a map,
// and a file with a new name on every line cannot make it grow.
type nameCache [1 << 12]string

func (c *nameCache) intern(text []byte) string {
	if c == nil {
		return string(text)
	}
	var hash uint
	for _, b := range text {
		hash = hash*31 + uint(b)
	}
	slot := &c[hash%uint(len(c))]
	if *slot != string(text) {
		*slot = string(text)
	}
	return *slot
}
