// An argument of a snippet that runs as a plain kernel.
template <class T> struct View : ViewFields {
  DEVICE T& at(i64 row, i64 i) const {
    return reinterpret_cast<T*>(start)[row * row_stride + i * stride];
  }
  DEVICE T& operator[](i64 i) const { return at(0, i); }
};
