package corpus

// Restart goes on with another source in place of those that are left. It keeps the buffers, which would cost more than a small file does.
func (r *Reader) Restart(source Source) {
	r.Close()
	r.sources = []Source{source}
}
