package record

import "slices"

// namesakes are the outstanding posts that share a context, oldest first. There may be a
// whole queue of them, so no entry may cost a look at each.
type namesakes struct {
	posts []*post
	// doubted is how many, from the first on, undoubted has returned.
	doubted int
	// multi counts the multi-receive buffers.
	multi int
}

func (n *namesakes) add(p *post) {
	n.posts = append(n.posts, p)
	if p.multi {
		n.multi++
	}
}

// find returns the place of a post that is likely to be new, or 0.
func (n *namesakes) find(p *post) int {
	for i, other := range slices.Backward(n.posts) {
		if other == p {
			return i
		}
	}
	return 0
}

func (n *namesakes) remove(i int) {
	if n.posts[i].multi {
		n.multi--
	}
	if i < n.doubted {
		n.doubted--
	}
	if i == 0 {
		n.posts[0], n.posts = nil, n.posts[1:]
	} else {
		n.posts = slices.Delete(n.posts, i, i+1)
	}
}

// undoubted returns those that were added since it was last called.
func (n *namesakes) undoubted() []*post {
	fresh := n.posts[n.doubted:]
	n.doubted = len(n.posts)
	return fresh
}
