package hook

import (
	"cmp"
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	mpiLibrary = regexp.MustCompile(`^(libp?mpi(ch|fort|cxx|_\w+)?|libopen-(pal|rte)|mca_\w+)\.so`)
	// runtimeLibrary matches the files that lie between a program and its provider.
	runtimeLibrary = regexp.MustCompile(`^(libofispec-fi|libfabric)\.so|` + mpiLibrary.String())
	// runtimeEntry matches the functions by which a program enters them, for when they are linked statically or inlined.
	runtimeEntry = regexp.MustCompile(`^(P?MPIX?_[A-Z]|p?mpi_\w+_$|fi_)`)
	// startup matches what lies above the program.
	startup = regexp.MustCompile(`^(libc|libpthread|ld-linux[\w-]*)[.-]`)
)

// InMPI reports whether a shared MPI library made the call. Of a nil stack, that is not known.
func (s *Stack) InMPI() bool {
	return s != nil && slices.ContainsFunc(s.Frames, func(f Frame) bool {
		return f.Module != nil && mpiLibrary.MatchString(filepath.Base(f.Module.Path))
	})
}

// Symbols names callers, and keeps the symbol tables that it has read. The zero value is ready, for one goroutine.
type Symbols struct {
	tables  map[Module][]elf.Symbol
	callers map[*Stack]string
}

// Caller returns the program's own function that made a call: the innermost one above MPI and libfabric.
// A function that was inlined, or that ended in the call, gives way to its caller. C++ names stay mangled.
//
// It returns "" if the program is stripped, was rebuilt since or is not on this machine, if MPI's own thread made the call,
// or if the program's frame is not among the innermost 32. It does so too for a nil stack: the hook unwinds only when it meets
// a new chain of calls, and after a thread's first 1,024 such chains, only once in 256 calls. Stacks are tested on x86-64,
// and are empty where return addresses are signed.
func (s *Symbols) Caller(stack *Stack) string {
	if stack == nil {
		return ""
	}
	if s.callers == nil {
		s.tables, s.callers = map[Module][]elf.Symbol{}, map[*Stack]string{}
	}
	caller, ok := s.callers[stack]
	if !ok {
		caller = s.find(stack.Frames)
		s.callers[stack] = caller
	}
	return caller
}

func (s *Symbols) find(frames []Frame) (caller string) {
	for _, f := range slices.Backward(frames) {
		if f.Module == nil {
			caller = ""
			continue
		}
		file := filepath.Base(f.Module.Path)
		if runtimeLibrary.MatchString(file) {
			break
		}
		if startup.MatchString(file) {
			caller = ""
			continue
		}
		name := s.function(f)
		if runtimeEntry.MatchString(name) {
			break
		}
		caller = name
	}
	return caller
}

// function returns the name of the function that holds the call before a return address, or "".
func (s *Symbols) function(f Frame) string {
	table, ok := s.tables[*f.Module]
	if !ok {
		table = readFunctions(*f.Module)
		s.tables[*f.Module] = table
	}
	i, _ := slices.BinarySearchFunc(table, f.PC, func(sym elf.Symbol, pc uint64) int { return cmp.Compare(sym.Value, pc) })
	if i == 0 || f.PC > table[i-1].Value+table[i-1].Size {
		return ""
	}
	// Compilers name the copies that they make of a function like solve.constprop.0.
	name, _, _ := strings.Cut(table[i-1].Name, ".")
	return name
}

// readFunctions returns a module's functions in order of address, or none if the file is no longer the one that ran.
func readFunctions(m Module) []elf.Symbol {
	info, err := os.Stat(m.Path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != m.Size || info.ModTime().Unix() != m.Modified {
		return nil
	}
	file, err := elf.Open(m.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	table, err := file.Symbols()
	if err != nil {
		table, _ = file.DynamicSymbols()
	}
	table = slices.DeleteFunc(table, func(sym elf.Symbol) bool { return elf.ST_TYPE(sym.Info) != elf.STT_FUNC || sym.Size == 0 })
	slices.SortStableFunc(table, func(a, b elf.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	return table
}
