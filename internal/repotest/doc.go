// Package repotest holds the tests about the repository as a whole: which
// package may import which, the exported API, and the commands that the docs show.
package repotest
