package record

// A history speaks of a region's bytes as if only its own transfers and stores
// wrote them. Where a post or another endpoint may do so too, the region is marked unwatched.

// lend notes a region that is about to be registered, and reports whether nothing else can be writing its memory.
func (b *buffers) lend(r *region) (alone bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	alone = true
	for other := range b.lent {
		if overlap(other.buf, r.buf) {
			if alone = false; other.owner != r.owner {
				b.share(other)
				b.share(r)
			}
		}
	}
	b.eachPosted(func(p *post) {
		if p.fills && overlap(p.buf, r.buf) {
			alone, p.unsure = false, true
			b.share(r)
		}
	})
	b.lent[r] = true
	return alone
}

// takeBack reports whether the region was still open.
func (b *buffers) takeBack(r *region) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.lent, r)
	return b.lent[r]
}

// shareRegionsIn notes that a post will fill buf, and reports whether any region holds a part of it.
func (b *buffers) shareRegionsIn(buf []byte) (found bool) {
	for r := range b.lent {
		if overlap(r.buf, buf) {
			found = true
			b.share(r)
		}
	}
	return found
}

func (b *buffers) share(r *region) {
	if !r.shared {
		r.shared = true
		b.journal.remark(remark{Kind: regionShared, Send: r.id})
	}
}
