package record

import "slices"

// A history speaks of a region's bytes as if only its own transfers and stores
// wrote them. Where a post or another endpoint may do so too, the region is marked unwatched.

func (r *region) extent() extent { return extentOf(r.buf, r.id) }

// lend notes a region that is about to be registered, and reports whether nothing else can be writing its memory.
func (b *buffers) lend(r *region) (alone bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	alone = true
	b.unshared.add(r)
	for other := range b.lent.in(r.buf) {
		if alone = false; other.owner != r.owner {
			b.share(other)
			b.share(r)
		}
	}
	if b.doubtFillsIn(r.buf) {
		alone = false
		b.share(r)
	}
	r.open = true
	b.lent.add(r)
	return alone
}

// takeBack reports whether the region was still open.
func (b *buffers) takeBack(r *region) (wasOpen bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent.remove(r)
	b.unshared.remove(r)
	wasOpen, r.open = r.open, false
	return wasOpen
}

// shareRegionsIn notes that a post will fill buf, and reports whether any region holds a part of it.
func (b *buffers) shareRegionsIn(buf []byte) bool {
	for _, r := range slices.Collect(b.unshared.in(buf)) {
		b.share(r)
	}
	return b.lent.anyIn(buf)
}

func (b *buffers) share(r *region) {
	if !r.shared {
		r.shared = true
		b.unshared.remove(r)
		b.journal.remark(remark{Kind: regionShared, Subject: r.id})
	}
}
