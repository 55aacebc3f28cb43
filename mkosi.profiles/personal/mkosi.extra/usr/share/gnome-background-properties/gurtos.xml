<?xml version="1.0"?>
<wallpapers>
  <wallpaper deleted="false">
    <name>GurtOS</name>
    <filename>/usr/share/gurtos/wallpaper.svg</filename>
    <filename-dark>/usr/share/gurtos/wallpaper-dark.svg</filename-dark>
    <options>zoom</options>
    <shade_type>solid</shade_type>
    <pcolor>#2f55e4</pcolor>
    <scolor>#000000</scolor>
  </wallpaper>
</wallpapers>
