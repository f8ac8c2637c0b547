package codec

// nameCache remembers recent names by their hash. It is quicker than a map,
// and a file with a new name on every line cannot make it grow.
type nameCache [1 << cacheBits]string

const cacheBits = 14

func (c *nameCache) intern(text []byte) string {
	if c == nil {
		return string(text)
	}
	var hash uint64
	for _, b := range text {
		hash = (hash + uint64(b)) * goldenRatio
	}
	slot := &c[hash>>(64-cacheBits)]
	if *slot != string(text) {
		*slot = string(text)
	}
	return *slot
}
