package change

import "slices"

// Has reports whether one of the fields is at path.
func Has(fields []Field, path Path) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return slices.Equal(f.Path, path) })
}

// Overlaps reports whether one of the fields is at path, inside it or around it.
func Overlaps(fields []Field, path Path) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.Path.Under(path) || path.Under(f.Path) })
}

// TouchesSpec reports whether one of the fields is outside the metadata.
func TouchesSpec(fields []Field) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.Path[0].Name != "metadata" })
}

// Same reports whether two lists make the same changes.
func Same(a, b []Field) bool {
	return slices.EqualFunc(a, b, func(f, g Field) bool {
		return slices.Equal(f.Path, g.Path) && Equal(f.Before, g.Before) && Equal(f.After, g.After)
	})
}

// Reversed returns the field with its two values exchanged.
func (f Field) Reversed() Field { return Field{Path: f.Path, Before: f.After, After: f.Before} }
