package xmlscan

// Text returns all the text inside an element, neither trimmed nor composed.
func (d *Document) Text(e int32) string {
	var text []byte
	d.traverse(e, func(_ TokenKind, _ int32, raw string) { text = appendCharacters(text, raw) })
	return view(text)
}
