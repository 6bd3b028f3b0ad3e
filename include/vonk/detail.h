/* How the macros of the other headers check their arguments. None of this is for programs. */
#ifndef VONK_DETAIL_H
#define VONK_DETAIL_H

#define VONK_DETAIL_POINTER_MESSAGE \
    "a pointer means nothing in a task's process: pass what it points to, or broadcast that"

struct vonk_bytes;

#ifdef __cplusplus
extern "C++" {
#include <type_traits>

namespace vonk_detail
{

/* A std::pair of numbers passes, though its assignment keeps it from being trivially copyable. */
template <class Variable> constexpr void require_plain()
{
    using T = std::remove_all_extents_t<std::remove_reference_t<Variable>>;
    static_assert(std::is_trivially_copyable<T>::value ||
                      (std::is_trivially_copy_constructible<T>::value &&
                       std::is_trivially_destructible<T>::value),
                  "only a trivially copyable type can travel as its bytes: for a string or a "
                  "vector, pass vonk_slice of its contents");
}

/* std::string_view and std::span */
template <class T> auto is_view(T *) -> decltype(void(&T::remove_prefix), std::true_type());
template <class T>
auto is_view(T *) -> decltype(void(T::extent), void(&T::size_bytes), std::true_type());
std::false_type is_view(...);

template <class Variable> constexpr void require_no_pointer()
{
    using T = std::remove_cv_t<std::remove_all_extents_t<std::remove_reference_t<Variable>>>;
    static_assert(!std::is_pointer<T>::value && !std::is_same<T, vonk_bytes>::value &&
                      !decltype(is_view(static_cast<T *>(nullptr)))::value,
                  VONK_DETAIL_POINTER_MESSAGE);
}

} // namespace vonk_detail
}

#define VONK_DETAIL_PLAIN(variable) vonk_detail::require_plain<decltype((variable))>()
#define VONK_DETAIL_NO_POINTER(variable) vonk_detail::require_no_pointer<decltype((variable))>()
/* The plus turns a lambda into a function. */
#define VONK_DETAIL_ADDRESS(...) reinterpret_cast<vonk_any_fn *>(+__VA_ARGS__)

#else

#define VONK_DETAIL_PLAIN(variable) (void)0
/* An array is of the pointers' class, 5, but only it changes type in an expression. */
#define VONK_DETAIL_IS_POINTER(variable)                                      \
    (__builtin_types_compatible_p(__typeof__(variable), struct vonk_bytes) || \
     (__builtin_classify_type(variable) == 5 &&                               \
      __builtin_types_compatible_p(__typeof__(variable), __typeof__((void)0, variable))))
#define VONK_DETAIL_NO_POINTER(variable)                                                \
    (void)__extension__ sizeof(struct {                                                 \
        _Static_assert(!VONK_DETAIL_IS_POINTER(variable), VONK_DETAIL_POINTER_MESSAGE); \
        char unused;                                                                    \
    })
#define VONK_DETAIL_ADDRESS(...) (vonk_any_fn *)(__VA_ARGS__)

#endif

#endif
