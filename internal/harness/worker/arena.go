package worker

import "sync"

const (
	chunkSize = 64 << 20
	// chunkMargin keeps a write that misses its guards off whatever is mapped next door.
	chunkMargin = 1 << 20
)

// arena hands out memory that is never unmapped, so that a provider may keep
// pointers to it in C, and a late write lands somewhere harmless.
type arena struct {
	chunks  [][]byte
	current int // the chunk being handed out
	used    int // bytes of it
}

func (a *arena) take(size int) ([]byte, error) {
	for ; ; a.current, a.used = a.current+1, 0 {
		if a.current == len(a.chunks) {
			chunk, err := mapMemory(max(size, chunkSize) + 2*chunkMargin)
			if err != nil {
				return nil, err
			}
			a.chunks = append(a.chunks, chunk)
		}
		chunk := a.chunks[a.current]
		if start := chunkMargin + a.used; start+size+chunkMargin <= len(chunk) {
			a.used += size
			return chunk[start : start+size : start+size], nil
		}
	}
}

func (a *arena) rewind() { a.current, a.used = 0, 0 }

// abandon gives up an arena that a faulty provider may still be writing to.
func (a *arena) abandon() {
	for _, chunk := range a.chunks {
		dropPages(chunk)
	}
}

// arenaPool keeps arenas between scenarios. A sync.Pool would lose mappings.
type arenaPool struct {
	mu   sync.Mutex
	free []*arena
}

var arenas arenaPool

func (p *arenaPool) get() *arena {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		return &arena{}
	}
	a := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return a
}

func (p *arenaPool) put(a *arena) {
	a.rewind()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, a)
}
