"""The terrain under a scan, built only from soil that was seen. `choice.build_terrain` is the way in."""
