// What both of rocBLAS's entry points share. These files take the place of entry.h.
//
// rocBLAS packs arguments in order, each at its natural alignment, which is how clang lays out a parameter list.
// With OFFSETS, four offsets follow the pointers: always for arrays of pointers, and otherwise up to ROCm 6.0.

// alpha or beta as it is passed: in the compute type, so two bytes for pure half.
typedef type_of<TYPE_COMPUTE>::type passed_scalar;

#if OFFSETS
#define WITH_OFFSETS(...) __VA_ARGS__
#else
#define WITH_OFFSETS(...)
#endif

DEVICE tensile_scalar scalar_from(passed_scalar value) {
    tensile_scalar scalar = {};
    __builtin_memcpy(&scalar, &value, sizeof value);
    return scalar;
}

// Arrays of pointers keep their offsets until a pointer has been read; a single pointer is moved at once.
template <class Element, class Pointer> DEVICE void add_offset(Pointer &pointer, tensile_index &kept, tensile_index offset) {
    if (POINTER_ARRAYS)
        kept = offset;
    else
        pointer = (Element *)pointer + offset;
}
