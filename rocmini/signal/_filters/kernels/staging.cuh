// Loads items of the type In into LDS, and converts them to its type.

template <class A, class B> constexpr bool IS_SAME = false;
template <class A> constexpr bool IS_SAME<A, A> = true;

template <class To, class From> DEVICE void stage_item(To* to, const From* from) {
  if constexpr (IS_SAME<To, From> && sizeof(To) >= 4) copy_async(to, from);
  else *to = To(*from);
}

template <class T> DEVICE T* past(T* pointer, i64 bytes) {
  return (T*)((const u8*)pointer + bytes);
}

// Calls step() `count` times, four to a round.
template <class Step> DEVICE void repeat(int count, Step step) {
  NO_UNROLL for (; count >= 4; count -= 4) step(), step(), step(), step();
  NO_UNROLL for (; count > 0; count--) step();
}

// Copies `count` items to LDS, `spacing` apart, with many loads in flight. Each call of next()
// gives the address of one more item.
template <class To, class Next> DEVICE void stage_items(To* to, int spacing, int count, Next next) {
  if constexpr (HAS_ASYNC_COPIES && IS_SAME<To, In>) {
    repeat(count, [&] { stage_item(to, next()), to += spacing; });
  } else {
    constexpr int BATCH = sizeof(In) > 8 ? 4 : 8;
    using Bits = Word<sizeof(In)>;
    NO_UNROLL for (; count > 0; count -= BATCH) {
      Bits bits[BATCH];
      const In* from = nullptr;
      UNROLL for (int i = 0; i < BATCH; i++) {
        if (i == 0 || i < count) from = next();  // the loads past the last item repeat it
        bits[i] = same_bits<Bits>(*from);
      }
      UNROLL for (int i = 0; i < BATCH; i++, to += spacing)
        if (i < count) *to = To(same_bits<In>(bits[i]));
    }
  }
}
